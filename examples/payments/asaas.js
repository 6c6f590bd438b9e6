// Takes Asaas's payment webhooks. A paid charge wins its contact's deal, and thanks them.
//   REPASSE_API_KEY=... ASAAS_TOKEN=... WORKSPACE=loja node asaas.js
// Needs Node.js 20, and no package. Each charge's `externalReference` is the contact's id.
const { createHash, timingSafeEqual } = require("node:crypto");
const { createServer } = require("node:http");
const { json } = require("node:stream/consumers");

const { REPASSE_URL = "http://127.0.0.1:8082", REPASSE_API_KEY, ASAAS_TOKEN, WORKSPACE, PORT = 3000 } = process.env;
const { FUNNEL = "Comercial", STAGE = "Ganho" } = process.env;
if (!(REPASSE_API_KEY && ASAAS_TOKEN && WORKSPACE)) {
  console.error("set REPASSE_API_KEY, ASAAS_TOKEN and WORKSPACE");
  process.exit(1);
}

async function call(rpc, request) {
  const response = await fetch(`${REPASSE_URL}/repasse.v1.${rpc}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${REPASSE_API_KEY}`, "Content-Type": "application/json" },
    body: JSON.stringify({ workspace: WORKSPACE, ...request }),
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.message), { reason: answer.reason });
  return answer;
}

// A card gives two events for one charge, and either may be repeated. Its request id says that the work was done.
async function once(rpc, request) {
  try {
    await call(rpc, request);
  } catch (error) {
    if (error.reason !== "REQUEST_ID_REUSED") throw error;
  }
}

async function onPaid(payment) {
  const { contact } = await call("CrmService/GetContact", { contactId: String(payment.externalReference).slice(0, 100) });
  const latest = contact.deals.find((deal) => deal.funnel === FUNNEL);
  await once("CrmService/MoveDeal", {
    contactId: contact.id,
    funnel: FUNNEL,
    stage: STAGE,
    valueCents: Math.round(payment.value * 100),
    // Each charge is a sale, so a second one does not replace the first one's value.
    newDeal: latest?.kind === "STAGE_KIND_WON",
    requestId: `paid-${payment.id}`,
  });
  const { conversations } = await call("RouterService/ListConversations", { contactIds: [contact.id], pageSize: 1 });
  const where = conversations.length ? { conversationId: conversations[0].id } : { contact: { address: contact.addresses[0] } };
  await once("RouterService/RecordMessage", {
    ...where,
    text: "Recebemos o seu pagamento. Obrigado!",
    deliver: true,
    automatic: true,
    requestId: `thanks-${payment.id}`,
  });
}

const hash = (text) => createHash("sha256").update(text).digest();

async function statusFor(request) {
  if (!timingSafeEqual(hash(request.headers["asaas-access-token"] ?? ""), hash(ASAAS_TOKEN))) return 401;
  try {
    const { event, payment } = await json(request);
    if (["PAYMENT_CONFIRMED", "PAYMENT_RECEIVED"].includes(event) && payment.externalReference) await onPaid(payment);
    return 200;
  } catch (error) {
    console.error(error.message);
    // Asaas sends the webhook again after any status but 200, which would not help a charge that is nobody's.
    return error.reason === "CONTACT_NOT_FOUND" ? 200 : 500;
  }
}

createServer(async (request, response) => response.writeHead(await statusFor(request)).end()).listen(PORT, "127.0.0.1", () =>
  console.log(`listening on ${PORT}`),
);
