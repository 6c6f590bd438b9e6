name: A case of another area is turned down
steps:
  - say: Preciso de ajuda com o meu divórcio.
    expect: {agent: Sofia, stage: Desqualificado, no_tags: [qualificado]}
