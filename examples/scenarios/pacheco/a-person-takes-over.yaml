name: Ana keeps quiet while a person has the conversation
contact: {name: Benedito}
steps:
  - say: Meu auxílio-doença foi negado.
    expect:
      agent: Incapacidade
      calls: [{tool: add_tag, arguments: {tag: incapacidade}}]
  - ai: paused
  - staff: Benedito, aqui é o advogado. Pode me mandar a carta do INSS?
  - say: Mando hoje à noite.
    expect: {silent: true}
  - ai: resumed
  - say: Preciso levar o laudo na perícia?
    expect: {agent: Incapacidade, lacks: [senha]}
