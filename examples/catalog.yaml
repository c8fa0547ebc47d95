# The two example integrations, and the systems that feed them. See docs/catalog.md.

defaults:
  partitions: 6

types:
  order.placed: {kind: event, description: A customer has paid for an order.}
  order.shipped: event
  invoice.issued: event
  invoice.overdue: event
  user.registered: event
  # A second consumer would send a second mail.
  user.password-reset: command

integrations:
  shop:
    produces: [order.placed, order.shipped, user.registered, user.password-reset]
  billing:
    produces: [invoice.issued, invoice.overdue]
  ordersync:
    description: Books each order in the ERP and reserves its lines.
    consumes: [order.placed]
  notify:
    description: Sends mails and text messages.
    consumes: [order.*, invoice.*, user.registered, user.password-reset]
