from greet import greet

assert greet("sun") == "Hello, sun!"
