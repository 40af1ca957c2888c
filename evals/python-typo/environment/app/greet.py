def greet(name):
    return "Hello, " + nmae + "!"
