// A connection to the server on this machine, at EVOWALK_PORT and with EVOWALK_TOKEN if they are set.
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const { EVOWALK_PORT, EVOWALK_TOKEN } = process.env;
// Kubernetes may set it to tcp://HOST:PORT, which is not meant for us.
const port = Number(EVOWALK_PORT) || 50051;

const definition = protoLoader.loadSync("evowalk/v1/optimizer_service.proto", {
  includeDirs: [fileURLToPath(new URL("../../proto", import.meta.url))],
  longs: String, // A Number would round a seed above 2^53.
  enums: String,
  defaults: true,
});
const { OptimizerService } = grpc.loadPackageDefinition(definition).evowalk.v1;
const client = new OptimizerService(`127.0.0.1:${port}`, grpc.credentials.createInsecure());

const metadata = new grpc.Metadata();
if (EVOWALK_TOKEN) metadata.set("authorization", `Bearer ${EVOWALK_TOKEN}`);

/** Calls a method that has one response, and returns a promise of it. */
export const call = (method, request) => promisify(client[method]).call(client, request, metadata);

/** Calls a streaming method, and returns its responses for `for await`. */
export const stream = (method, request) => client[method](request, metadata);
