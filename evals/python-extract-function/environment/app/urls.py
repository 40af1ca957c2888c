def post_url(title):
    return "/posts/" + "-".join(title.lower().split())


def tag_url(title):
    return "/tags/" + "-".join(title.lower().split())
