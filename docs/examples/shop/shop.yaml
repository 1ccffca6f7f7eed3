# cloudops deploy -f shop.yaml --environment staging --image registry.example.com/shop:42
# cloudops promote -f shop.yaml --from staging --to prod
# cloudops rollback -f shop.yaml --environment prod
name: shop
before: [{service: shop-web, command: [./migrate]}]
services:                                   # in this order
  - {service: shop-worker}
  - service: shop-web
    taskDefinition: ecs/web.json            # relative to this file
    shift: {percentages: [5, 25]}
    watch: {duration: 15m, alarms: [shop-5xx]}
  - {service: shop-nightly}                 # an EventBridge rule or schedule
environments:
  staging: {account: staging, variables: {db_host: db.staging.internal}}
  prod: {account: prod, regions: [[us-west-2], [us-east-1, eu-west-1]], variables: {db_host: db.prod.internal}}
