# Routing by subject. In this fictional social-security law office, six specialists share one persona, Ana.
# The orchestrator chooses one for each message and never speaks, so the contact notices no switch.
#
#   repasse chat examples/pacheco.yaml
#   repasse eval examples/pacheco.yaml examples/pacheco-cases.csv
workspace: pacheco
default_region: BR

funnels:
  - name: Previdenciário
    stages:
      - name: Triagem

agents:
  - id: atendimento
    name: Recepção
    icon: 🧭
    model: scripted/pacheco # For a real model, change this line: anthropic/claude-haiku-5-5, openai/gpt-6-luna...
    funnel: Previdenciário
    routing_only: {fallback: Acolhimento, corrections: 1}
    shortcuts: {keywords: true, speculate: true}
    memory: {}
    checks:
      never_say: [benefício garantido, causa ganha]
    instruction: |
      Escolha o especialista pelo assunto da última mensagem do contato.
      Se ela só responde a uma pergunta ou acrescenta um detalhe, mantenha quem falou por último.
      Vale o que a pessoa quer pedir, não o benefício que ela já recebe.
      Enquanto o assunto não estiver claro, escolha Acolhimento.
    variables:
      ana: |
        Você é Ana, da Advocacia Pacheco, especializada em benefícios do INSS. A conversa é por WhatsApp, muitas vezes
        com pessoas idosas: escreva até três frases curtas, sem juridiquês, com uma pergunta por vez.
        Para o contato existe uma só Ana. Apresente-se apenas na primeira mensagem e nunca fale em transferência,
        setor ou colega, mesmo que o assunto mude.
        Não garanta benefício, valor nem prazo, e nunca peça a senha do gov.br. Quando tiver as respostas de que
        precisa, anote um resumo no CRM e diga que um advogado vai analisar o caso.

    # A keyword decides with no model call, so each is a phrase that only one subject uses. "Aposentadoria" and
    # "revisão" alone are not: one retires for disability too, and the INSS reviews every kind of benefit.
    sub_agents:
      - name: Incapacidade
        role: Benefícios por incapacidade
        icon: 🩺
        color: "#b91c1c"
        act_when:
          description: Doença ou acidente que impede de trabalhar, perícia médica, sequela, adicional de 25%.
          keywords: [auxílio-doença, auxílio-acidente, por invalidez, incapacidade temporária, incapacidade permanente]
        instruction: |
          {{ana}}
          O assunto agora é auxílio-doença, aposentadoria por invalidez, auxílio-acidente ou o adicional de 25%.
          Aplique a tag incapacidade. Descubra qual é o problema de saúde, desde quando impede o trabalho, se há
          laudo, quando foi a última contribuição e se já houve perícia.

      - name: Aposentadoria Contributiva
        role: Pedido de aposentadoria
        icon: 📅
        color: "#1d4ed8"
        act_when:
          description: Quem ainda vai se aposentar, por idade, tempo de contribuição, atividade especial, PCD ou rural.
          keywords: [aposentar por idade, aposentar por tempo, planejamento previdenciário]
        instruction: |
          {{ana}}
          O assunto agora é pedir a aposentadoria. Aplique a tag aposentadoria. Descubra a idade, o tempo aproximado
          de contribuição e se houve trabalho rural, em ambiente nocivo ou como pessoa com deficiência.

      - name: Assistencial
        role: BPC/LOAS
        icon: 🤝
        color: "#047857"
        act_when:
          description: Benefício para idoso ou pessoa com deficiência de baixa renda, mesmo sem ter contribuído.
          keywords: [BPC, LOAS, prestação continuada]
        instruction: |
          {{ana}}
          O assunto agora é o BPC/LOAS, que não exige contribuição. Aplique a tag bpc. Descubra para quem é, a idade
          ou a deficiência, quem mora na casa, a renda da família e se o CadÚnico está em dia.

      - name: Família
        role: Pensão por morte e maternidade
        icon: 👪
        color: "#a21caf"
        act_when:
          description: Falecimento de quem sustentava a família; gravidez, parto ou adoção.
          keywords: [pensão por morte, salário-maternidade, licença-maternidade, auxílio-maternidade]
        instruction: |
          {{ana}}
          O assunto agora é pensão por morte ou salário-maternidade. Aplique a tag pensão ou a tag maternidade.
          Diante de uma morte, acolha antes de perguntar; depois descubra a data, o parentesco e se a pessoa
          contribuía ou era aposentada. Na maternidade, descubra a data do parto ou da adoção e se há contribuições.

      - name: Revisão
        role: Revisão de aposentadoria
        icon: 🔎
        color: "#b45309"
        act_when:
          description: Quem já é aposentado e acha que o valor ou o tempo foi calculado errado.
          keywords: [revisão da vida toda, revisão da minha aposentadoria, revisar minha aposentadoria]
        instruction: |
          {{ana}}
          O assunto agora é revisar uma aposentadoria já concedida. Aplique a tag revisão. Descubra quando veio o
          primeiro pagamento, o que a pessoa acha que ficou de fora e se ela tem a carta de concessão.

      - name: Acolhimento
        role: Primeiro contato
        icon: 💬
        color: "#475569"
        act_when:
          description: Saudações, dúvidas sobre o escritório e tudo o que não é de nenhuma outra especialidade.
        hand_to_human: true
        instruction: |
          {{ana}}
          O assunto ainda não está claro. Receba bem a pessoa e peça que conte a situação com as próprias palavras.
          Se não tiver relação com o INSS, diga que o escritório atua só nessa área. Se ela já é cliente e pergunta
          pelo processo, ou se pede para falar com uma pessoa, chame a equipe.

# What `scripted/pacheco` replays in place of a model. The first rule that matches is followed.
scripts:
  - name: pacheco
    rules:
      - {agent: Recepção, contains: [faleceu, morreu, viúv, grávida, bebê], transfer_to: Família}
      - {agent: Recepção, contains: [nunca contribu, renda, cadúnico], transfer_to: Assistencial}
      - {agent: Recepção, contains: [perícia, afastad, cirurgia, acidente, laudo], transfer_to: Incapacidade}
      - {agent: Recepção, contains: [me aposentei, sou aposentad, cálculo], transfer_to: Revisão}
      - {agent: Recepção, contains: [aposentar, contribuição], transfer_to: Aposentadoria Contributiva}
      - {agent: Recepção, transfer_to: Acolhimento}

      - agent: Incapacidade
        calls: [{tool: add_tag, arguments: {tag: incapacidade}}]
        say: Espero que você melhore logo. Desde quando não consegue trabalhar?
      - agent: Aposentadoria Contributiva
        calls: [{tool: add_tag, arguments: {tag: aposentadoria}}]
        say: Vamos ver isso juntos. Por quanto tempo, mais ou menos, você contribuiu?
      - agent: Assistencial
        contains: [renda]
        say: Obrigada, isso ajuda bastante. O CadÚnico da família está em dia?
      - agent: Assistencial
        calls: [{tool: add_tag, arguments: {tag: bpc}}]
        say: O BPC não exige contribuição, o que conta é a situação da família. Qual é a renda da casa?
      - agent: Família
        contains: [maternidade, grávida, bebê]
        calls: [{tool: add_tag, arguments: {tag: maternidade}}]
        say: Parabéns! Qual é a data do parto?
      - agent: Família
        calls: [{tool: add_tag, arguments: {tag: pensão}}]
        say: Sinto muito pela sua perda. A pessoa que faleceu contribuía para o INSS ou já era aposentada?
      - agent: Revisão
        calls: [{tool: add_tag, arguments: {tag: revisão}}]
        say: Podemos conferir o cálculo. Em que ano você recebeu o primeiro pagamento?
      - agent: Acolhimento
        say: Olá! Sou a Ana, da Advocacia Pacheco. Me conte o que está acontecendo, do seu jeito.
