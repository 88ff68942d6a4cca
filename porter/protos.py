"""Protobuf messages described by a short table, so that no `.proto` file has to be compiled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class ProtoSchema:
    """The fields that porter reads. The parser skips all others.

    protobuf is slow to import, so that waits until a message is parsed.
    """

    messages: Mapping[str, Sequence[str]]
    """Each field is its name, number and type. A `*` before the type marks a repeated one."""
    enums: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    unions: Sequence[str] = ()
    """The messages whose fields form one `oneof`, which is named `kind`."""

    def parse(self, message: str, content: bytes | str) -> Any:
        """The named message, from its binary or text form. Raises ValueError if it is not one."""
        from google.protobuf import message_factory, text_format
        from google.protobuf.message import DecodeError

        parsed = message_factory.GetMessageClass(self._pool.FindMessageTypeByName(message))()
        try:
            if isinstance(content, bytes):
                parsed.ParseFromString(content)
            else:
                text_format.Parse(content, parsed, allow_unknown_field=True)
        except text_format.ParseError as error:
            line = error.GetLine()
            raise ValueError(f"its text is not valid{f' at line {line}' if line else ''}") from None
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        except (DecodeError, ValueError):
            raise ValueError("it is cut short, damaged or of another format") from None
        return parsed

    @cached_property
    def _pool(self) -> Any:
        from google.protobuf import descriptor_pb2, descriptor_pool

        file = descriptor_pb2.FileDescriptorProto(name="porter.proto", syntax="proto3")
        for name, values in self.enums.items():
            file.enum_type.add(name=name, value=[{"name": k, "number": values[k]} for k in values])
        for name, fields in self.messages.items():
            message = file.message_type.add(name=name)
            for row in fields:
                self._describe(message.field.add(), *row.split())
            if name in self.unions:
                message.oneof_decl.add(name="kind")
                for choice in message.field:
                    choice.oneof_index = 0
        pool = descriptor_pool.DescriptorPool()
        pool.Add(file)
        return pool

    def _describe(self, field: Any, name: str, number: str, kind: str) -> None:
        field.name, field.number = name, int(number)
        field.label = field.LABEL_REPEATED if kind.startswith("*") else field.LABEL_OPTIONAL
        kind = kind.lstrip("*")
        if kind.islower():
            field.type = getattr(field, f"TYPE_{kind.upper()}")
        else:
            field.type = field.TYPE_ENUM if kind in self.enums else field.TYPE_MESSAGE
            field.type_name = f".{kind}"
