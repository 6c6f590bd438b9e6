name: The reminder goes while a person has the conversation
steps:
  - say: Pode marcar para quinta às 14h
  - ai: paused
  - wait: 3d
    expect: {template: lembrete_consulta}
