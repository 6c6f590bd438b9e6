name: Saying that a document was sent is not sending it
steps:
  - say: Fui demitido sem receber
  - say: Segue tudo, pode conferir
    expect: {stage: Documentos, fields: {prova: ""}}
  - wait: 4d
    expect: {template: documentos_pendentes}
