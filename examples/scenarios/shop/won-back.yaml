name: A lost lead comes back for the campaign's price
contact: {name: Marina}
tools:
  - {tool: criar_pedido, returns: '{"pedido": "A2"}'}
steps:
  - say: Quanto custa a mochila?
  - wait: 20d
    expect: {silent: true, stage: Perdido}
  - template: sentimos_falta
  - wait: 1d
    expect: {silent: true}
  - say: Quero a oferta
    expect: {stage: Ganho, value: 340, deals: 2}
