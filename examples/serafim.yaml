# Routing by stage. In this fictional labour-law office, Sofia qualifies a lead and Aurora closes the contract.
# The deal's stage says who speaks, so no model call is spent on routing.
#
#   repasse chat examples/serafim.yaml
workspace: serafim
default_region: BR

contact_fields:
  - {key: data_de_saida, type: date, description: Último dia no emprego.}
  - {key: salario, type: number, description: "Último salário mensal, em reais."}
  - {key: cpf, type: cpf, description: CPF de quem assina o contrato.}
  - {key: link_do_contrato, agent_access: read} # The office's backend writes it.

funnels:
  - name: Comercial
    stages:
      - name: Triagem
      - {name: SDR, description: Contou o problema e está em triagem.}
      - name: SDR - 1º Follow Up
      - name: SDR - 2º Follow Up
      - name: SDR - 3º Follow Up
      - {name: Closer, description: O escritório pode assumir o caso.}
      - name: Closer - 1º Follow Up
      - name: Closer - 2º Follow Up
      - name: Closer - 3º Follow Up
      - {name: Gerar Financeiro, kind: won}
      - {name: Desqualificado, kind: lost, description: "O caso não é para o escritório, ou a pessoa desistiu."}
    vocabulary: # Each becomes a stage, ahead of the closed ones, when a deal first moves to it.
      - {name: Contrato Gerado, description: Aceitou a proposta., requires: [name, cpf]}
      - name: Aguardando Assinatura

agents:
  - id: atendimento
    name: Atendimento
    icon: ⚖️
    model: scripted/serafim # For a real model, change this line: anthropic/claude-haiku-5-5, openai/gpt-6-luna...
    funnel: Comercial
    routing_only: {fallback: Sofia}
    memory: {}
    checks: # For both agents. A reply that fails is mended once, and then held for a person.
      facts: ours # A percentage that the contact proposes is no source.
      never_say: [causa ganha, ganho certo]
    variables:
      escritorio: Advocacia Serafim

    sub_agents:
      - name: Sofia
        role: SDR
        description: Recebe o contato, entende o caso trabalhista e decide se o escritório pode atendê-lo.
        icon: 👋
        color: "#0f766e"
        act_when:
          stages: [Triagem, "SDR*", Desqualificado]
        crm:
          move_to: [SDR, Closer, Desqualificado]
        checks:
          never_say: [te ligar, lhe ligar, te liga, te ligo, te ligamos, ligar para você, ligar pra você, ligará, ligaremos,
            entrará em contato, entraremos em contato, vai entrar em contato, vamos entrar em contato]
        hand_to_human: true
        may_stay_silent: true
        instruction: |
          Você é Sofia, do primeiro atendimento da {{escritorio}}, que defende trabalhadores em causas trabalhistas.
          A conversa é por WhatsApp: escreva até três frases, em português simples, com uma pergunta por vez.

          Descubra, sem repetir o que a pessoa já contou:
          1. o que aconteceu no trabalho;
          2. se ainda trabalha lá ou há quanto tempo saiu;
          3. se já tem advogado para esse caso.

          Mantenha o CRM em dia:
          - Salve a data de saída e o salário, se a pessoa os disser.
          - Quando a pessoa contar o problema ou voltar a responder, mova o negócio para SDR e aplique uma tag com o
            assunto: rescisão, horas extras, sem registro, acidente ou assédio.
          - Se o caso é trabalhista, a saída foi há menos de dois anos e não há outro advogado, anote um resumo,
            aplique a tag qualificado e mova para Closer.
          - Se falha um desses pontos, explique com gentileza e mova para Desqualificado. Se a pessoa trouxer um caso
            novo depois, recomece em SDR.

          Ao mover para Closer, diga que a Aurora continua aqui mesmo, nesta conversa, e termine com uma pergunta:
          ela entra assim que a pessoa responder. Nunca prometa ligação nem diga que alguém entrará em contato.
          Não fale de honorários, não estime valores e não garanta resultado. Se pedirem uma pessoa, chame a equipe.

      - name: Aurora
        role: Closer
        description: Apresenta a proposta, tira dúvidas sobre honorários e leva o contato até a assinatura.
        icon: ✍️
        color: "#7c3aed"
        act_when:
          stages: ["Closer*", Contrato Gerado, Aguardando Assinatura, Gerar Financeiro]
        crm: # The office's backend makes the last two moves, when it sends the contract and when it is signed.
          move_to: [Closer, Contrato Gerado, Desqualificado]
        hand_to_human: true
        may_stay_silent: true
        may_schedule: true
        read_staff_notes: true
        instruction: |
          Você é Aurora, que cuida da contratação na {{escritorio}}. A Sofia já ouviu o caso nesta mesma conversa:
          apresente-se uma única vez e não peça de novo o que já foi dito. Escreva até quatro frases por mensagem.

          A proposta: nada é pago para começar; os honorários são 30% do que a pessoa receber ao final; o contrato
          chega por link e é assinado pelo celular. Você não dá desconto, não estima valores nem garante resultado.

          Aja conforme a etapa do negócio:
          - Closer ou um dos seus follow-ups: explique a proposta e responda às dúvidas. Quando a pessoa aceitar e
            der o nome completo e o CPF, salve os dois, aplique a tag proposta aceita e mova para Contrato Gerado.
            Se ela pedir para voltar a falar outro dia, agende. Se desistir, agradeça e mova para Desqualificado.
          - Contrato Gerado ou Aguardando Assinatura: ajude com a assinatura. Nunca invente um link.
          - Gerar Financeiro: o contrato está assinado. Dê as boas-vindas e peça fotos da carteira de trabalho e
            dos últimos holerites.

          Se pedirem outra condição ou quiserem falar com um advogado, chame a equipe.

    # Past 24 hours from the contact's last message, WhatsApp allows only templates: the deal still moves, and the
    # backend gets a notice in place of text.
    follow_ups:
      - stages: [Triagem, SDR]
        after: 2h
        move_to: SDR - 1º Follow Up
        instruction: Retome com leveza a última pergunta que ficou sem resposta.
        allowed_hours: &expediente
          start: "08:00"
          end: "20:00"
          days: [monday, tuesday, wednesday, thursday, friday, saturday]
      - stages: [SDR - 1º Follow Up]
        after: 6h
        move_to: SDR - 2º Follow Up
        instruction: Diga que falta pouco para concluir a triagem e pergunte se agora é um bom momento.
        allowed_hours: *expediente
      - stages: [SDR - 2º Follow Up]
        after: 12h
        move_to: SDR - 3º Follow Up
        instruction: Avise que esta é a última mensagem e que basta responder aqui para retomar.
        allowed_hours: *expediente
      - stages: [SDR - 3º Follow Up]
        after: 7d
        move_to: Desqualificado
      - stages: [Closer]
        after: 2h
        move_to: Closer - 1º Follow Up
        instruction: Pergunte se ficou alguma dúvida sobre a contratação.
        allowed_hours: *expediente
      - stages: [Closer - 1º Follow Up]
        after: 6h
        move_to: Closer - 2º Follow Up
        instruction: Lembre, sem pressionar, que nada é pago para começar.
        allowed_hours: *expediente
      - stages: [Closer - 2º Follow Up]
        after: 12h
        move_to: Closer - 3º Follow Up
        instruction: Avise que esta é a última mensagem e que a proposta continua valendo.
        allowed_hours: *expediente
      - stages: [Closer - 3º Follow Up]
        after: 7d
        move_to: Desqualificado

# What `scripted/serafim` replays in place of a model. The first rule that matches is followed.
scripts:
  - name: serafim
    rules:
      - agent: Sofia
        contains: [divórcio, inventário, já tenho advogado]
        calls:
          - {tool: move_deal, arguments: {stage: Desqualificado}}
        say: Obrigada por contar. Esse caso nós não podemos assumir, mas se surgir outra questão de trabalho é só escrever.
      - agent: Sofia
        stages: ["SDR*"]
        contains: [não tenho advogado, sem advogado, mês passado, semana passada]
        calls:
          - {tool: add_note, arguments: {text: "Saiu há menos de dois anos e não tem advogado."}}
          - {tool: add_tag, arguments: {tag: qualificado}}
          - {tool: move_deal, arguments: {stage: Closer}}
        say: Então podemos cuidar do seu caso. A Aurora continua com você aqui mesmo, nesta conversa. Podemos seguir?
      - agent: Sofia
        contains: [demit, demissão, rescisão, acerto]
        calls:
          - {tool: add_tag, arguments: {tag: rescisão}}
          - {tool: move_deal, arguments: {stage: SDR}}
        say: Sinto muito por isso. Sou a Sofia, da Advocacia Serafim. Quando você saiu, e já tem advogado para o caso?
      - agent: Sofia
        stages: ["SDR*"]
        say: Para eu concluir a triagem, falta só saber quando você saiu da empresa e se já tem advogado.
      - agent: Sofia
        say: Olá! Sou a Sofia, da Advocacia Serafim. Pode me contar o que aconteceu no seu trabalho?

      - agent: Aurora
        stages: [Gerar Financeiro]
        say: Contrato assinado, boas-vindas! Pode me mandar fotos da carteira de trabalho e dos últimos holerites?
      - agent: Aurora
        stages: [Contrato Gerado, Aguardando Assinatura]
        say: O link do contrato chega por aqui, e você assina pelo celular. Se travar em algum passo, me avise.
      - agent: Aurora
        contains: [cpf]
        calls:
          - {tool: update_contact, arguments: {name: Marina Duarte Lopes, fields: {cpf: 123 456 789 09}}}
          - {tool: add_tag, arguments: {tag: proposta aceita}}
          - {tool: move_deal, arguments: {stage: Contrato Gerado}}
        say: Que ótimo! Já pedi o seu contrato. O link para assinar chega aqui mesmo.
      - agent: Aurora
        contains: [aceito, fechado, quero contratar]
        say: Que bom! Para o contrato, qual é o seu nome completo e o seu CPF?
      - agent: Aurora
        say: Aqui é a Aurora. Você não paga nada para começar, só 30% do que receber ao final. Quer seguir com a gente?
