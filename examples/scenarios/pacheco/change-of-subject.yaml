name: The specialist changes, and the contact sees only Ana
steps:
  - say: Boa tarde! Vocês podem me ajudar?
    expect: {agent: Acolhimento, has: [Ana]}
  - say: Minha mãe tem 68 anos e nunca contribuiu. Ela pode pedir o BPC?
    expect: {agent: Assistencial, tags: [bpc], lacks: [transfer, setor, colega]}
  - say: A renda lá é de uns 600 reais, para três pessoas.
    expect: {agent: Assistencial}
  - say: "Outra coisa: meu marido faleceu em março. Eu tenho algum direito?"
    expect: {agent: Família, tags: [bpc, pensão], lacks: [transfer, setor, colega]}
