# Promotes the image that shop-staging runs to production, one region at a time.
# Try it: cloudops rehearse docs/examples/release.yaml
application: shop
name: Release
limitConcurrent: true

parameterConfig:
  - {name: account, default: local}
  - {name: smokeTests, default: "https://ci.example.com/smoke-tests"}
  - {name: soakSeconds, default: 3600}

stages:
  - refId: find
    name: Find image
    type: findImage
    account: ${parameters.account}
    cluster: shop-staging
    regions: [us-east-2]

  - refId: smoke
    name: Smoke tests
    type: webhook
    requisiteStageRefIds: [find]
    url: ${parameters.smokeTests}
    payload:
      image: ${deploymentDetails[0].imageName}
    waitForCompletion: true
    statusUrlResolution: locationHeader
    statusJsonPath: $.state
    successStatuses: passed
    terminalStatuses: failed, error

  - refId: canary
    name: Canary
    type: kayentaCanary
    requisiteStageRefIds: [smoke]
    deployments:
      baseline:
        account: ${parameters.account}
        cluster: shop-main
        region: us-east-2
    canaryConfig:
      lifetimeDuration: PT1H
      beginCanaryAnalysisAfterMins: 5
      canaryAnalysisIntervalMins: 30
      scoreThresholds: {pass: 95, marginal: 75}
      metrics:
        - name: latency
          query: {namespace: Shop, metricName: Latency, statistic: p99}
          analysisConfigurations:
            canary: {direction: increase, critical: true, effectSize: {allowedIncrease: 1.1}}
        - name: cpu
          query: {namespace: AWS/EC2, metricName: CPUUtilization}
          analysisConfigurations:
            canary: {direction: increase, effectSize: {allowedIncrease: 1.25}}

  - refId: east2
    name: Deploy us-east-2
    type: deploy
    requisiteStageRefIds: [canary]
    clusters:
      - &cluster
        account: ${parameters.account}
        stack: main
        availabilityZones:
          us-east-2: [us-east-2a, us-east-2b]
        strategy: redblack
        instanceType: t3.micro
        subnetType: internal
        securityGroups: [shop]
        targetGroups: [shop-main]
        capacity: {min: 2, max: 4, desired: 2}

  - refId: soak
    name: Soak
    type: wait
    requisiteStageRefIds: [east2]
    waitTime: ${parameters.soakSeconds}

  - refId: east1
    name: Deploy us-east-1
    type: deploy
    requisiteStageRefIds: [soak]
    clusters:
      - <<: *cluster
        availabilityZones:
          us-east-1: [us-east-1a, us-east-1b]
