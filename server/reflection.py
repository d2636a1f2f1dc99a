"""Server reflection that keeps the comments of the `.proto` files, which generated Python code drops."""

from collections.abc import Iterable, Iterator
from importlib.resources import files
from typing import Any

import grpc
from google.protobuf import descriptor_pool, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from grpc_reflection.v1alpha import reflection, reflection_pb2

from .. import v1


class _CommentedReflection(reflection.ReflectionServicer):
    def __init__(self, services: Iterable[str]) -> None:
        super().__init__(services)
        commented = FileDescriptorSet.FromString(files(v1).joinpath("descriptors.binpb").read_bytes())
        self._commented = {file.name: file.SerializeToString() for file in commented.file}

    def ServerReflectionInfo(self, request_iterator: Any, context: grpc.ServicerContext) -> Iterator[Any]:
        for response in super().ServerReflectionInfo(request_iterator, context):
            described = response.file_descriptor_response.file_descriptor_proto
            for place, file in enumerate(described):
                described[place] = self._commented.get(FileDescriptorProto.FromString(file).name, file)
            yield response


def add_reflection(server: grpc.Server, services: Iterable[str]) -> None:
    """Let callers list `services` and read their definitions, by either version of the protocol."""
    # grpcio ships v1alpha alone, from which v1 differs only in its name.
    alpha = str(FileDescriptorProto.FromString(reflection_pb2.DESCRIPTOR.serialized_pb))
    renamed = text_format.Parse(alpha.replace("v1alpha", "v1"), FileDescriptorProto())
    descriptor_pool.Default().AddSerializedFile(renamed.SerializeToString())
    names = [reflection.SERVICE_NAME, reflection.SERVICE_NAME.replace("v1alpha", "v1")]
    handler = grpc.stream_stream_rpc_method_handler(
        _CommentedReflection([*services, *names]).ServerReflectionInfo,
        reflection_pb2.ServerReflectionRequest.FromString,
        reflection_pb2.ServerReflectionResponse.SerializeToString,
    )
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(name, {"ServerReflectionInfo": handler}) for name in names]
    )
