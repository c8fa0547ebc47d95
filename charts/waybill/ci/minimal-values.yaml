# The stock image, on topics and tables that the platform provides.
target:
  url: https://erp.example/orders
kafka:
  bootstrapServers: kafka:9092
postgres:
  connectionString: {secret: orders-db, key: uri}
