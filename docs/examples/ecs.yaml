# A red/black deploy on Fargate, for the local cloud's seeded account.
type: createServerGroup
cloudProvider: ecs
account: local
region: us-east-1
application: shop
stack: ecs
strategy: redblack
ecsClusterName: shop
launchType: FARGATE
dockerImageAddress: example.com/shop:1.1
computeUnits: 256
reservedMemory: 512
subnetType: internal
securityGroupNames: [shop]
targetGroupMappings: [{targetGroup: shop-ecs, containerPort: 8080}]
capacity: {min: 2, desired: 2, max: 4}
