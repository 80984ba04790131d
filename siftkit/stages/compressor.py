"""Another's compressor of one result. It pays for no retrieve tool: its cuts are read again."""

from siftkit.external.compressors import Compressor
from siftkit.external.limitations import Limitations
from siftkit.external.serve import CompressorInput
from siftkit.session.content import Text
from siftkit.stages.inspection import Inspection
from siftkit.stages.stage import Notes, Stage


class CompressorStage(Stage, frozen=True, kw_only=True):
    """This stage gives each result that is all text to someone else's compressor."""

    name = "compressor"

    called: str
    compressor: Compressor

    @property
    def label(self) -> str:
        return self.called

    def inspect(self, session: Inspection) -> Notes:
        offered = {
            each.position: CompressorInput(
                each.text,
                each.entry.tool,
                each.arguments,
                bool(each.entry.is_error),
            )
            for each in session.results()
            if all(isinstance(block, Text) for block in each.entry.content.blocks)
        }
        answers = self.compressor.answers(list(offered.values()))
        texts, limitations = {}, Limitations()
        for (position, result), answer in zip(offered.items(), answers, strict=True):
            if answer.failure:
                limitations.note(answer.failure, answer.where)
                continue
            limitations.runs += 1
            limitations.note_output(
                result.text, result.text if answer.text is None else answer.text
            )
            if answer.text is not None and answer.text != result.text:
                texts[position] = answer.text
        return Notes(session.shorten(texts), limitations=limitations)
