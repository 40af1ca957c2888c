def charge(order):
    return order.total


def refund(order):
    return -order.total
