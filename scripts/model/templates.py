"""Chat templates for SmolLM3, whose own template leaves a conversation's tool calls out.

The system turn must be the one that the model was trained on, so it is rendered from the model's own template.
Only the turns after it are written here.
"""

import jinja2

SYSTEM, TOOLS = "@SYSTEM@", "@TOOLS@"
NO_THOUGHT = "<|im_start|>assistant\n<think>\n\n</think>\n"


def system_turn(own_template: str) -> tuple[str, str]:
    """Returns the part that holds SYSTEM, and the part after it that holds TOOLS. Reasoning is off."""
    source = own_template.replace("{% generation %}", "").replace("{% endgeneration %}", "")
    template = jinja2.Environment(trim_blocks=True, lstrip_blocks=True).from_string(source)

    def render(tools: list[str]) -> str:
        return template.render(
            messages=[{"role": "system", "content": SYSTEM}],
            tools=tools,
            enable_thinking=False,
            # One date, so that a run can be repeated.
            strftime_now=lambda _: "01 January 2026",
        )

    start = render([])
    return start, render([TOOLS]).removeprefix(start).removesuffix("<|im_end|>\n")


def for_ollama(own_template: str) -> str:
    start, tools = system_turn(own_template)
    return (
        start.replace(SYSTEM, "{{ .System }}")
        + "{{ if .Tools }}"
        + tools.replace(TOOLS + "\n", "{{ range .Tools }}{{ json . }}\n{{ end }}")
        + "{{ end }}<|im_end|>\n"
        + '{{ range .Messages }}{{ if eq .Role "user" }}<|im_start|>user\n{{ .Content }}<|im_end|>\n'
        + '{{ else if eq .Role "tool" }}<|im_start|>user\n<tool_response>\n{{ .Content }}\n</tool_response><|im_end|>\n'
        + '{{ else if eq .Role "assistant" }}'
        + NO_THOUGHT
        + "{{ .Content }}{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>\n"
        + '{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}\n</tool_call>{{ end }}{{ end }}<|im_end|>\n'
        + "{{ end }}{{ end }}"
        + NO_THOUGHT
        + '{{ "" -}}'
    )
