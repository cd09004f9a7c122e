format: 1
id: a2a.only-completed-is-finished
level: must
owner: collect
claim: A task that waits for authorization or input, or has no state, is no success, even with an artifact.
failure: A question or a draft is stored as the result, and nobody answers the agent.
catches: Every state but `submitted` and `working` taken for the end.
advice: Return a result only for `completed`. Refuse `input_required`, `auth_required` and states that you do not know.
steps:
  - variants:
      waits for authorization:
        - a2a.story: {operation: a, name: waits for authorization}
      asks a question after a draft:
        - a2a.story: {operation: a, name: asks a question after a draft}
      stops for input after a draft:
        - a2a.story: {operation: a, name: stops for input after a draft}
      stops for authorization after a draft:
        - a2a.story: {operation: a, name: stops for authorization after a draft}
      an unspecified state:
        - a2a.story: {operation: a, name: an unspecified state}
