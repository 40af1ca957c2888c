import urls

assert urls.slugify(" Two  Words") == "two-words" and urls.post_url("A b") == "/posts/a-b"
urls.slugify = lambda title: "x"
assert (urls.post_url("a"), urls.tag_url("a")) == ("/posts/x", "/tags/x")
