def refund_window_days():
    return 30
