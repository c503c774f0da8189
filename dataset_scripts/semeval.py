"""The XML of SemEval-2014 task 4 (also used by MAMS) and of SemEval-2015 and 2016."""

from typing import IO, Any
from xml.sax import ContentHandler, InputSource, SAXParseException
from xml.sax.xmlreader import AttributesImpl, Locator

from defusedxml import DefusedXmlException, sax

from tdbert.dataset_scripts.records import Annotation, Entry, StatedOpinion
from tdbert.options import OptionError, option


def parse_semeval(stream: IO[Any], name: str, unnamed: bool = False) -> list[Entry]:
    """Read every `<sentence>` with its `<aspectTerm>` or `<Opinion>` elements, from bytes or decoded text.

    `unnamed` keeps the `<Opinion>` elements that have no target.
    """
    handler = _Sentences(unnamed)
    source = InputSource()
    source.setByteStream(stream)
    try:
        sax.parse(source, handler)
    except DefusedXmlException:
        raise ValueError(
            f"{name}, line {handler.line}: the XML declares entities or refers to another file, which is refused "
            "because entities can expand without limit. Remove the <!DOCTYPE> and write the text out in full."
        ) from None
    except SAXParseException as error:
        raise ValueError(
            f"{name}, line {error.getLineNumber()}: the XML is malformed ({error.getMessage()}). Check that every tag "
            "is closed, and that & and < in a text are written &amp; and &lt;. If the file is not in the encoding "
            f"that it declares, name the right one with {option('encoding')}."
        ) from None
    except UnicodeError:
        raise  # Whoever opened the stream as text knows which encoding failed.
    except (LookupError, ValueError) as error:  # Expat decodes only UTF-8, UTF-16 and one-byte encodings.
        message = f"{name}: its declared encoding cannot be read ({error}). Name it with {option('encoding')}."
        raise OptionError("encoding", message) from None
    return handler.entries


class _Sentences(ContentHandler):
    """Collects sentences through SAX, which unlike ElementTree tells the line that an element is on."""

    def __init__(self, unnamed: bool) -> None:
        super().__init__()
        self._unnamed = unnamed
        self.entries: list[Entry] = []
        self._position = Locator()
        self._sentence_line = 0
        self._pieces: list[str] = []
        self._text: str | None = None
        self._in_text = False
        self._annotations: list[Annotation] = []

    @property
    def line(self) -> int:
        return self._position.getLineNumber() or 1

    def setDocumentLocator(self, locator: Locator) -> None:
        self._position = locator

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        if name == "sentence":
            self._sentence_line, self._text, self._annotations = self.line, None, []
        elif name == "text":
            self._in_text, self._pieces = True, []
        elif name in ("aspectTerm", "Opinion"):
            target = attrs.get("term" if name == "aspectTerm" else "target")
            label, place = attrs.get("polarity"), (attrs.get("from"), attrs.get("to"))
            opinions = [StatedOpinion(None, label, category=attrs.get("category"))] if name == "Opinion" else []
            # An opinion about a category, with no words of its own in the text, has the target "NULL" or none.
            if name == "aspectTerm" or target not in (None, "NULL"):
                self._annotations.append(Annotation(self.line, target, label, *place, opinions=opinions))
            elif self._unnamed:
                self._annotations.append(Annotation(self.line, None, label, opinions=opinions))

    def characters(self, content: str) -> None:
        if self._in_text:
            self._pieces.append(content)

    def endElement(self, name: str) -> None:
        if name == "text":
            self._in_text, self._text = False, "".join(self._pieces)
        elif name == "sentence":
            self.entries.append(Entry(self._sentence_line, self._text, self._annotations))
            self._annotations = []
