// Streams a short search from each of the four endpoints of the server on this machine,
// at EVOWALK_PORT and with EVOWALK_TOKEN if they are set. The Makefile generates the stubs.
#include <grpcpp/grpcpp.h>

#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>

#include "evowalk/v1/optimizer_service.grpc.pb.h"

namespace v1 = evowalk::v1;
using Stub = v1::OptimizerService::Stub;

template <class Request, class Response>
using Method = std::unique_ptr<grpc::ClientReader<Response>> (Stub::*)(grpc::ClientContext*, const Request&);

template <class Request, class Response>
void Follow(const char* name, Stub& stub, Method<Request, Response> method, Request request = {}) {
  request.set_seed(0);
  request.set_max_generations(5);

  grpc::ClientContext context;
  if (const char* token = std::getenv("EVOWALK_TOKEN")) {
    context.AddMetadata("authorization", std::string("Bearer ") + token);
  }
  auto reader = (stub.*method)(&context, request);
  for (Response response; reader->Read(&response);) {
    if (!response.event().has_generation()) continue;
    const v1::Generation& generation = response.event().generation();
    std::printf("%s %lld %.17g\n", name, static_cast<long long>(generation.index()), generation.best_fitness());
  }
  if (grpc::Status status = reader->Finish(); !status.ok()) {
    std::fprintf(stderr, "%s: %s\n", name, status.error_message().c_str());
    std::exit(EXIT_FAILURE);
  }
}

int main() {
  const char* port = std::getenv("EVOWALK_PORT");
  // Kubernetes may set it to tcp://HOST:PORT, which is not meant for us.
  if (!port || !std::isdigit(static_cast<unsigned char>(*port))) port = "50051";
  const std::string address = std::string("127.0.0.1:") + port;
  Stub stub(grpc::CreateChannel(address, grpc::InsecureChannelCredentials()));

  v1::RunGeneticRequest genetic;
  genetic.mutable_algorithm()->set_population_size(50);
  Follow("RunGenetic", stub, &Stub::RunGenetic, genetic);

  Follow("RunDiffusive", stub, &Stub::RunDiffusive);
  Follow("RunRandomSampling", stub, &Stub::RunRandomSampling);

  v1::RunContinualEvolutionRequest continual;
  continual.mutable_task()->mutable_oscillator();
  Follow("RunContinualEvolution", stub, &Stub::RunContinualEvolution, continual);
}
