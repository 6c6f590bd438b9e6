name: A discount is approved, and two sales are recorded with their values
tools:
  - {tool: dar_desconto, returns: '{"preco_final": 360}'}
  - {tool: criar_pedido, returns: '{"pedido": "A1"}'}
steps:
  - say: Quanto custa a mochila?
    expect: {stage: Proposta}
  - say: Tem desconto?
    expect: {awaits_approval: true}
  - approve: true
    expect: {has: ["360,00"]}
  - say: Fechado!
    expect: {stage: Ganho, value: 360}
  - say: Quero mais uma
    expect: {stage: Ganho, value: 400, deals: 2}
