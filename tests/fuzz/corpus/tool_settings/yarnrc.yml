(enableScripts: false # decoy
npmAuthToken: "${NPM_SECRET}"
npmScopes:
  corp:
    npmAuthToken: >-
      decoy-1
    npmRegistryServer: 'https://npm.test/a'
    npmAlwaysAuth: true
npmRegistries:
  //old.test: {npmAuthIdent: "me:decoy-2"}
unsafeHttpWhitelist: [a.test, "*.b.test"]
