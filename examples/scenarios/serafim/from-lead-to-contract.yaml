name: Sofia qualifies a lead, and Aurora closes
start: 2026-03-02 09:00
steps:
  - say: Oi! Fui demitida e a empresa não pagou a minha rescisão.
    expect: {agent: Sofia, stage: SDR, tags: [rescisão], lacks: [30%, honorários]}
  - say: Saí no mês passado e não tenho advogado.
    expect: {stage: Closer, tags: [qualificado], calls: [add_note], has: [Aurora]}
  - say: Podemos, sim. Quanto custa?
    expect: {agent: Aurora, has: [30%], handed_over: false}
  - say: Aceito! Sou Marina Duarte Lopes, CPF 123 456 789 09.
    expect:
      stage: Contrato Gerado
      fields: {name: Marina Duarte Lopes, cpf: 123.456.789-09}
      lacks: [http]
