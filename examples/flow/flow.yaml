# yaml-language-server: $schema=../../schemas/flow.schema.json
#
# Three steps against service.py. If the payment fails, a retry or a resend goes on there:
# the stock is not reserved again.
#
#   python3 service.py 8000 &
#   SHOP_URL=http://127.0.0.1:8000 waybill run flow.yaml
tags:
  order: payload.number
targets:
  shop:
    url: {env: SHOP_URL}
steps:
  - id: reserve
    path: /reservations
    body:
      skus: ${payload.lines.map(line, line.sku)}
    result: response.body.id
  - id: charge
    path: /payments
    body:
      customer: ${payload.customer}
      amount: ${payload.total}
    check: response.body.approved
    result: response.body.id
  - id: ship
    method: PUT
    path: /shipments/${payload.number}
    body:
      reservation: ${steps.reserve}
      payment: ${steps.charge}
