# A flow on the stock image.
flow:
  targets:
    erp:
      url: {env: ERP_URL}
      bearer: {env: ERP_TOKEN}
  steps:
    - id: order
      method: PUT
      path: /orders/${payload.number}
flowEnv:
  ERP_URL: https://erp.example
  ERP_TOKEN: {secret: erp, key: token}
kafka:
  bootstrapServers: kafka:9092
postgres:
  connectionString: {secret: orders-db, key: uri}
