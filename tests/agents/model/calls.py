"""What the mock was asked and what it answered, whatever the API."""

import dataclasses
import json


@dataclasses.dataclass
class Prompt:
    model: str
    stream: bool
    # The name of the shell tool on offer. Side requests, such as for a title, have none.
    shell_tool: str = None
    results: dict = dataclasses.field(default_factory=dict)  # tool call id: its output
    reply: str = None  # where the request dictates one, as a warm-up does
    final_tool: str = None  # one that must be called at the end, or the agent asks again for ever


@dataclasses.dataclass
class ToolCall:
    id: str
    name: str
    command: str
    arguments: object  # a dictionary, or free text

    @property
    def arguments_text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclasses.dataclass
class ModelCall:
    number: int
    transport: str  # HTTP/1.1, HTTP/2 or WebSocket
    prompt: Prompt
    reply: str
    tool_calls: list
    request_body: bytes  # before any compression, as is response_body
    response_body: bytes = b""

    # No two counts are alike, so that a reader can't pass with the wrong one.
    @property
    def input_tokens(self):
        """Cached ones included."""
        return 1000 + self.number

    @property
    def cached_tokens(self):
        return 300 + self.number

    @property
    def output_tokens(self):
        return 50 + self.number


def halves(text):
    return [text[:len(text) // 2], text[len(text) // 2:]]


def text_of(content):
    """Content is text, or a list of parts that hold some."""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])
