name: A former client brings a second case, with its own documents
steps:
  - say: Fui demitido sem receber
    expect: {stage: Documentos}
  - say: Minha identidade
    file: documento.txt
  - say: Segue a rescisão
    file: documento.txt
    expect: {stage: Análise}
  - ai: paused
  - staff: Aqui é a advogada. Vamos cuidar do seu caso.
  - move: Contratado
  - wait: 90d
  - say: Como anda o processo?
    expect: {silent: true, deals: 1}
  - staff: A audiência foi marcada.
  - wait: 200d
  - say: Tenho outro caso, uma cobrança indevida
    expect: {deals: 2, stage: Documentos, fields: {assunto: Cobrança indevida, prova: ""}}
  - say: Segue a fatura
    file: documento.txt
    expect: {deals: 2, stage: Análise}
