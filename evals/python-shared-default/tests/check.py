from tags import add_tag

assert add_tag("a") == ["a"] and add_tag("b") == ["b"]
given = []
assert add_tag("c", given) is given and given == ["c"]
