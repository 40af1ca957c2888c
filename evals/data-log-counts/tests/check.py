import json

assert json.load(open("counts.json")) == {"200": 3, "302": 1, "404": 2, "500": 1}
