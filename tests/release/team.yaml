# A workspace file as they were written at the release. Never bring it up to date.
workspace: office
time_zone: America/Sao_Paulo

funnels:
  - name: Comercial
    stages: [{name: Triagem}, {name: Closer}, {name: Retomada}]

knowledge:
  - name: manual
    description: Horários do escritório.
    documents: [manual.md]

tools:
  - name: erp
    description: Consulta o ERP.
    method: get
    url: http://127.0.0.1:9/
    headers: {x-token: "{{secret.ERP_TOKEN}}"}

agents:
  - id: team
    name: Triagem
    model: scripted/office
    funnel: Comercial
    variables: {origem: site}
    routing_only: {fallback: Sofia}
    follow_ups:
      - {stages: [Closer], after: 12h, move_to: Retomada, instruction: Retome.}
    sub_agents:
      - name: Sofia
        instruction: "[Sofia] Acolha."
        act_when: {stages: [Triagem]}
        tools: [erp]
        knowledge: [manual]
        output_key: acolhida
      - name: Aurora
        instruction: "[Aurora] Feche."
        act_when: {stages: [Closer, Retomada]}

scripts:
  - name: office
    rules:
      - contains: [fechar]
        calls:
          - {tool: add_tag, arguments: {tag: quente}}
          - {tool: add_note, arguments: {text: Quer fechar.}}
          - {tool: move_deal, arguments: {stage: Closer}}
        say: A Aurora segue.
      - contains: [consulte]
        calls:
          - {tool: search_knowledge, arguments: {query: sábados}}
          - {tool: erp, arguments: {}}
        say: Consultei.
      - say: Olá!
