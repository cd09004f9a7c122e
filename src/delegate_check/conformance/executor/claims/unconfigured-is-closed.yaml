format: 1
id: executor.unconfigured-is-closed
level: must
owner: configuration
claim: Without its URL, token or workspace variable, the factory gives None or raises, and nothing is sent.
failure: Tasks go to a default server, or to nobody's workspace.
catches: A default URL or an empty workspace.
advice: Require all three settings, and treat an empty one as missing.
needs: [server, contract]
steps:
  - dispatch: {operation: a}
  - start-without: {setting: url}
  - start-without: {setting: url, how: empty}
  - start-without: {setting: token}
  - start-without: {setting: token, how: empty}
  - start-without: {setting: workspace}
  - start-without: {setting: workspace, how: empty}
