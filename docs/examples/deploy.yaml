# A red/black deploy on the local cloud: cloudops dev -- cloudops run -f docs/examples/deploy.yaml
type: createServerGroup
account: local
application: shop
stack: main
strategy: redblack
amiName: shop-1.0
instanceType: t3.micro
region: us-east-1
subnetType: internal
securityGroups: [shop]
targetGroups: [shop-main]
capacity: {min: 2, desired: 2, max: 4}
