// A client of Repasse's router, built at run time from the .proto files.
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const contracts = protoLoader.loadSync("repasse/v1/router.proto", {
  includeDirs: [fileURLToPath(new URL("../../protos", import.meta.url))],
  enums: String,
  defaults: true,
  oneofs: true,
});
const { RouterService } = grpc.loadPackageDefinition(contracts).repasse.v1;

// CANCELLED is what a call gets from a replica that stops in the middle of it.
const PASSING = [grpc.status.UNAVAILABLE, grpc.status.CANCELLED, grpc.status.RESOURCE_EXHAUSTED];

export class Router {
  #stub;
  #metadata = new grpc.Metadata();

  constructor(address, key, credentials = grpc.credentials.createInsecure()) {
    this.#stub = new RouterService(address, credentials, {
      "grpc.service_config": JSON.stringify({ loadBalancingConfig: [{ round_robin: {} }] }),
      "grpc.max_receive_message_length": 64 * 1024 * 1024,
    });
    this.#metadata.set("authorization", `Bearer ${key}`);
  }

  // Repeats the call until it has a result. With a `requestId`, a repeat runs nothing twice.
  async call(method, request, seconds = 120) {
    const deadline = Date.now() + seconds * 1000;
    for (let pause = 100; ; pause = Math.min(pause * 2, 2000)) {
      try {
        return await new Promise((resolve, reject) =>
          this.#stub[method](request, this.#metadata, { deadline }, (error, response) =>
            error ? reject(error) : resolve(response),
          ),
        );
      } catch (error) {
        if (!PASSING.includes(error.code) || Date.now() + pause >= deadline) throw error;
        await sleep(pause);
      }
    }
  }

  // Yields the outbox's deliveries for ever, through restarts. Each comes again until it is acknowledged.
  async *deliveries(workspace) {
    for (;;) {
      const stream = this.#stub.StreamDeliveries({ workspace }, this.#metadata);
      try {
        for await (const { delivery } of stream) yield delivery;
      } catch (error) {
        if (!PASSING.includes(error.code)) throw error;
      } finally {
        stream.cancel();
      }
      await sleep(1000);
    }
  }

  close() {
    this.#stub.close();
  }
}
