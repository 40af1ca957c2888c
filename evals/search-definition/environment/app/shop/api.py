from shop.ledger import refund


def cancel(order):
    return refund(order)
