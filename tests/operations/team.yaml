# A small team for the tests of deployment and operations.
workspace: office
funnels:
  - name: Comercial
    stages: [{name: Triagem}, {name: Closer}]
agents:
  - id: atendimento
    name: Atendimento
    model: scripted/office
    instruction: Escolha quem atende.
    funnel: Comercial
    routing_only: {fallback: Sofia}
    bot_cap: {turns: 0} # The contacts under load are bots.
    sub_agents:
      - {name: Sofia, instruction: Qualifique., act_when: {description: Primeiro contato.}}
      - {name: Aurora, instruction: Feche., act_when: {stages: [Closer]}}
scripts:
  - name: office
    rules:
      - {agent: Atendimento, transfer_to: Sofia}
      - agent: Sofia
        contains: [contratar]
        calls: [{tool: move_deal, arguments: {stage: Closer}}]
        say: A Aurora continua com você.
      - agent: Sofia
        contains: [anote]
        calls: [{tool: add_note, arguments: {text: Pediu uma nota.}}]
        say: Anotado.
        delay: 100ms
      - {agent: Sofia, contains: [devagar], say: Demorei., delay: 2s}
      # No rule matches anything else that Sofia is asked, so her model fails.
      - {agent: Aurora, say: Vamos fechar?}
