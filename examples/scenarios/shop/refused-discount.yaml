name: With no approval, the lower price is neither said nor recorded
tools:
  - {tool: criar_pedido, returns: '{"pedido": "A1"}'}
steps:
  - say: Tem desconto?
  - approve: false
    expect: {has: [não consegui]}
  - say: Fechado por R$ 360
    expect: {held: true, stage: Novo, value: 0}
