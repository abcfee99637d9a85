"""Reading knowledge files of every format version."""

import json
import os
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from segstudio.errors import InputError
from segstudio.knowledge import FORMAT, MAX_BYTES, VERSION, Example, Knowledge, check_example
from segstudio.progress import Progress, silent


def load_knowledge(path: str | os.PathLike[str], *, progress: Progress = silent) -> Knowledge:
    """Read a file that `Knowledge.save` wrote. Format version 1 is relearned from its examples."""

    def refuse(cause: object) -> InputError:
        return InputError(f"Cannot use {path} as knowledge: {cause}.")

    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise refuse(f"it is over {MAX_BYTES // 10**6} MB, which no knowledge file is")
        content = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise refuse(error.strerror or str(error)) from error
    except json.JSONDecodeError as error:
        raise refuse(f"it is not valid JSON at line {error.lineno} ({error.msg})") from error
    except (UnicodeError, RecursionError) as error:
        raise refuse("it is not JSON text in UTF-8") from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise refuse("it is not a segstudio knowledge file")
    if isinstance(content.get("version"), int) and content["version"] > VERSION:
        raise refuse(
            f"it has format version {content['version']}, and this release reads up to "
            f"{VERSION}. Update segstudio"
        )
    try:
        return parse_knowledge(content, progress)
    except InputError as error:
        raise refuse(str(error).rstrip(".")) from None


def parse_knowledge(content: dict[str, Any], progress: Progress = silent) -> Knowledge:
    """Validate the JSON `content` of knowledge. An `InputError` names only the cause."""
    examples: list[Example] = []
    try:
        if content.get("version", 1) == 1:
            content = content | {"version": VERSION}
            examples = TypeAdapter(list[Example]).validate_python(content.pop("examples", []))
        knowledge = Knowledge.model_validate(content)
        for example in examples:
            check_example(example, knowledge.bands, len(knowledge.classes))
    except ValidationError as error:
        problem = error.errors()[0]
        location = ".".join(map(str, problem["loc"])) or "the top level"
        raise InputError(f"it is damaged at {location} ({problem['msg']})") from None
    except ValueError as error:
        raise InputError(f"it is damaged at examples ({error})") from None
    # Imported late, since a command without supervised knowledge starts faster without them.
    if examples:
        from segstudio.pipeline.learn import relearn_examples

        return relearn_examples(knowledge, examples, progress)
    if knowledge.supervised:
        from segstudio.supervised.storage import check_record

        check_record(knowledge.supervised, knowledge.bands, len(knowledge.classes))
    return knowledge
