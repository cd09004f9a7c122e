format: 1
id: a2a.chunks-are-assembled
level: must
owner: collect
claim: Appended chunks all reach the result, once each, and a replaced artifact's draft does not.
failure: The result is cut short, doubled, or mixed with a draft.
catches: >-
  `append` ignored.
advice: >-
  Keep artifacts by `artifactId`. An update with `append` extends one, and an update without replaces it. GetTask gives
  them assembled.
steps:
  - variants:
      appended chunks:
        - a2a.story: {operation: a, name: appended chunks}
      chunks around another artifact:
        - a2a.story: {operation: a, name: chunks around another artifact}
      a replaced artifact:
        - a2a.story: {operation: a, name: a replaced artifact}
