# A matrix as users have stored it. Later releases must read this file as it is.
format: 1
title: 证据矩阵
headers: [验收主张, 失败面, 语义 Owner, 直接证据, 负向案例, 当前结果]
results: {passed: 通过, failed: 失败, not_run: 未运行, caught: 已捕获, missed: 未捕获}
rows:
  - claim: 重复派发不会产生第二个工单。
    failure: 同一项工作被执行两次。
    owner: DelegationService
    claims: [executor.retry-creates-no-duplicate, "multica.retry-*"]
    tests: ["test_executor.py::test_marker*"]
    negative_case: 去掉搜索后，重试会产生重复。
    broken_by: negative/no-search.patch
  - claim: 真实服务器接受创建请求。
    claims: multica.workspace-on-create
    against: [simulated, live]
    not_run: 未获得写入授权。
