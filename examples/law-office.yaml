# A law office. Each case is a deal with its own documents, which must come as files, and a former client can bring a
# second case. Once a lawyer steps in, the AI stays out until half a year has passed in silence.
#
#   repasse chat examples/law-office.yaml -m "Fui demitido sem receber" -m "Já mandei tudo"
#   repasse test examples/law-office.yaml examples/scenarios/law-office
workspace: advocacia
default_region: BR

contact_fields:
  - {key: identidade, type: file, description: RG ou CNH.}
  - {key: assunto, per_deal: true, description: O caso em uma linha.}
  - {key: prova, type: file, per_deal: true, description: O principal documento do caso.}

funnels:
  - name: Casos
    stages:
      - {name: Triagem, description: Um caso novo de qualquer pessoa}
      - {name: Documentos, requires: [assunto]}
      - {name: Análise, description: Pronto para um advogado, requires: [assunto, identidade, prova]}
      - {name: Contratado, kind: won}
      - {name: Arquivado, kind: lost}

connections:
  - name: escritorio
    whatsapp:
      phone_number_id: "1001"
      access_token: "{{secret.WA_TOKEN}}"
      app_secret: "{{secret.WA_APP}}"
      verify_token: "{{secret.WA_VERIFY}}"
      templates:
        - name: documentos_pendentes
          only_by_name: true
          text: Olá! Ainda aguardamos os documentos do seu caso. Pode enviá-los por aqui.

agents:
  - id: atendimento
    name: Lia
    role: Secretária jurídica
    icon: ⚖️
    model: scripted/escritorio # For a real model, change this line: anthropic/claude-haiku-5-5, openai/gpt-6-luna...
    funnel: Casos
    crm: {move_to: [Triagem, Documentos, Análise]}
    hand_to_human: true
    resume_after: 180d
    follow_ups:
      - {stages: [Documentos], after: 3d, template: documentos_pendentes}
    checks:
      never_say: [causa ganha]
    instruction: |
      Você é Lia, secretária de um escritório de advocacia. Não dê parecer nem prometa resultado.
      Salve o assunto do caso e mova para Documentos. Peça a identidade, se faltar, e o principal documento do caso.
      Salve cada arquivo no seu campo e, com tudo em mãos, mova para Análise.
      Um cliente que pergunta do processo dele não tem caso novo. Se o assunto é outro, mova para Documentos.

# What `scripted/escritorio` replays in place of a model. The first rule that matches is followed.
scripts:
  - name: escritorio
    rules:
      - contains: [demitido]
        calls:
          - {tool: update_contact, arguments: {fields: {assunto: Verbas rescisórias}}}
          - {tool: move_deal, arguments: {stage: Documentos}}
        say: Sinto muito. Pode me enviar sua identidade e o termo de rescisão?
      - contains: [outro caso]
        calls:
          - {tool: update_contact, arguments: {fields: {assunto: Cobrança indevida}}}
          - {tool: move_deal, arguments: {stage: Documentos}}
        say: Que bom falar com você de novo. Sua identidade já temos. Pode me enviar a fatura?
      - contains: [identidade]
        calls: [{tool: update_contact, arguments: {fields: {identidade: "{{file}}"}}}]
        say: Obrigada. Falta o documento do caso.
      - contains: [segue]
        calls:
          - {tool: update_contact, arguments: {fields: {prova: "{{file}}"}}}
          - {tool: move_deal, arguments: {stage: Análise}}
        say: Obrigada. Com os documentos em mãos, um advogado analisa o seu caso.
      - contains: [já mandei]
        say: Ainda não chegou nenhum arquivo deste caso. Pode enviar por aqui?
      - say: Olá! Sou a Lia. Como posso ajudar?
