// Sends one message and waits for its reply, then another whose reply comes through the outbox.
//   npm install && REPASSE_API_KEY=... node main.js [WORKSPACE]
import { randomUUID } from "node:crypto";

import { Router } from "./repasse.js";

const workspace = process.argv[2] ?? "serafim";
const router = new Router(process.env.REPASSE_ADDRESS ?? "127.0.0.1:50051", process.env.REPASSE_API_KEY ?? "");

// In a real backend, `requestId` is the channel's own message id, so that a redelivered webhook is answered once.
const message = (text) => ({
  workspace,
  contact: { address: "5531988887777", name: "Marta" },
  text,
  requestId: randomUUID(),
});

try {
  const { turn } = await router.call("SendMessage", message("Olá, bom dia!"), 30);
  for (const reply of turn.replies) console.log(`${reply.agent}: ${reply.text}`);

  const { conversationId } = await router.call("EnqueueMessage", message("Fui demitida e não recebi o acerto."), 30);
  for await (const delivery of router.deliveries(workspace)) {
    // A backend handles every conversation's deliveries. Those left here are offered again.
    if (delivery.conversationId !== conversationId) continue;
    const { address, reply, notice } = delivery;
    console.log(reply ? `to ${address}, ${reply.agent}: ${reply.text}` : `notice: ${notice.kind}`);
    await router.call("AckDeliveries", { workspace, ids: [delivery.id] });
    break;
  }
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  router.close();
}
