# A shop. A person approves any discount, each sale is recorded with its value, and a campaign wins lost leads back:
# `repasse campaign send loja volta --stage Perdido --template sentimos_falta`.
# The review warns that the agent wins deals by itself. Here an order is a sale. If only a payment is, have your backend
# move the deal.
#
#   repasse chat examples/shop.yaml -m "Quanto custa a mochila?"
#   repasse test examples/shop.yaml examples/scenarios/shop
workspace: loja
default_region: BR
currency: {code: BRL, per_dollar: 5.4}

funnels:
  - name: Vendas
    new_deal_after: {lost: 7d, won: 30d}
    stages:
      - Novo
      - {name: Proposta, description: Já sabe o preço}
      - {name: Ganho, kind: won, description: O pedido foi criado}
      - {name: Perdido, kind: lost}

tools:
  - name: dar_desconto
    description: Dá um desconto no próximo pedido, e devolve o preço final.
    method: post
    url: https://loja.example/api/descontos
    parameters: {type: object, properties: {percentual: {type: number}}, required: [percentual]}
    approval: {within: 4h}
  - name: criar_pedido
    description: Cria o pedido, e devolve o total.
    method: post
    url: https://loja.example/api/pedidos
    parameters: {type: object, properties: {produto: {type: string}}, required: [produto]}

connections:
  - name: vendas
    whatsapp:
      phone_number_id: "1001"
      access_token: "{{secret.WA_TOKEN}}"
      app_secret: "{{secret.WA_APP}}"
      verify_token: "{{secret.WA_VERIFY}}"
      templates:
        - name: sentimos_falta
          only_by_name: true
          parameters: ["{{contact.name}}"]
          text: Oi, {{1}}! Nesta semana a mochila sai por R$ 340,00. Para não receber ofertas, responda PARE.

agents:
  - id: vendas
    name: Téo
    role: Vendedor
    icon: 🎒
    model: scripted/loja # For a real model, change this line: anthropic/claude-haiku-5-5, openai/gpt-6-luna...
    funnel: Vendas
    tools: [dar_desconto, criar_pedido]
    follow_ups:
      - {stages: [Proposta], after: 3d, move_to: Perdido}
    checks:
      facts: ours # A price that only the contact has named is no price.
      claims:
        - {says: [desconto aprovado], needs: dar_desconto}
        - {says: [pedido criado], needs: criar_pedido}
    instruction: |
      Você é Téo, vendedor de uma loja de mochilas. A mochila custa R$ 400,00.
      Só dê desconto com dar_desconto. Quando o cliente fechar, crie o pedido e mova para Ganho, com o valor.

# What `scripted/loja` replays in place of a model. The first rule that matches is followed.
scripts:
  - name: loja
    rules:
      - contains: [preco_final]
        say: Desconto aprovado! A mochila fica por R$ 360,00.
      - contains: [approval]
        say: Desta vez não consegui o desconto.
      - contains: [desconto]
        calls: [{tool: dar_desconto, arguments: {percentual: 10}}]
        say: Pedi à gerência, e já te respondo.
      - contains: [fechado]
        calls:
          - {tool: criar_pedido, arguments: {produto: mochila}}
          - {tool: move_deal, arguments: {stage: Ganho, value: 360}}
        say: Pedido criado, no total de R$ 360,00.
      - contains: [mais uma]
        calls:
          - {tool: criar_pedido, arguments: {produto: mochila}}
          - {tool: move_deal, arguments: {stage: Ganho, value: 400, new_deal: true}}
        say: Pedido criado, no total de R$ 400,00.
      - contains: [oferta]
        calls:
          - {tool: criar_pedido, arguments: {produto: mochila}}
          - {tool: move_deal, arguments: {stage: Ganho, value: 340}}
        say: Pedido criado, no total de R$ 340,00.
      - contains: [quanto]
        calls: [{tool: move_deal, arguments: {stage: Proposta}}]
        say: A mochila custa R$ 400,00.
      - say: Olá! Sou o Téo. Procura uma mochila?
