"""Plays the turns of a made-up session."""

from dataclasses import dataclass
from datetime import datetime
from typing import BinaryIO

from tools.madeup import prose
from tools.madeup.dice import Dice
from tools.madeup.languages import Language
from tools.madeup.project import Move, Project
from tools.madeup.provider import Provider
from tools.madeup.recorder import Json, Recorder, text_block


@dataclass(frozen=True)
class Setting:
    """Where and when a session happens. The name is also its seed."""

    name: str
    start: datetime
    cwd: str
    language: Language
    provider: str
    model: str
    scale: float = 1.0


class Agent:
    def __init__(self, file: BinaryIO, setting: Setting) -> None:
        self.dice = Dice(setting.name)
        provider = Provider(setting.provider, setting.model)
        self.recorder = Recorder(
            file, self.dice, provider, setting.cwd, f"{setting.name} (made up)", setting.start
        )
        self._project = Project(self.dice, setting.language, setting.cwd, setting.scale)

    def turn(self, prompt: str, noun: str, steps: str) -> None:
        """A prompt about a noun, the named steps of `Project`, and the final answer."""
        self._project.noun = noun
        self.recorder.wait(self.dice.between(15_000, 200_000))
        self.recorder.user(prompt)
        for step in steps.split():
            for move in self._project.step(step):
                self._act(move)
        self._reply([text_block(prose.answer(self.dice, noun))])

    def pause(self, minutes: int) -> None:
        self.recorder.wait(minutes * 60_000)

    def switch_model(self, provider: str, model: str) -> None:
        self.recorder.switch_model(Provider(provider, model))

    def compact(self) -> None:
        summary = prose.summary(self.dice, self._project.noun)
        self.recorder.compact(summary, self._project.touched_files())

    def _act(self, move: Move) -> None:
        prefix = "toolu_" if self.recorder.provider.name == "anthropic" else "call_"
        requests = [
            {
                "type": "toolCall",
                "id": prefix + self.dice.hex(24),
                "name": call.tool,
                "arguments": call.arguments,
            }
            for call in move.calls
        ]
        remark = text_block(self.dice.fill(move.remark, noun=self._project.noun))
        self._reply([remark, *requests] if self.dice.chance(0.6) else requests)
        for request, call in zip(requests, move.calls, strict=True):
            self.recorder.wait(self.dice.mostly_small(4, 20_000 if call.tool == "bash" else 40))
            self.recorder.result(request, call.content, call.details, call.failed)

    def _reply(self, content: list[Json]) -> None:
        if self.recorder.over_threshold:
            self.compact()
        self.recorder.reply([self._thinking(), *content] if self.dice.chance(0.4) else content)

    def _thinking(self) -> Json:
        count = self.dice.mostly_small(1, 10)
        thought = prose.paragraph(self.dice, prose.THOUGHTS, count, self._project.noun)
        signature = self.dice.base64(120 + len(thought) // 2)
        return {"type": "thinking", "thinking": thought, "thinkingSignature": signature}
