˜github.com:
    users:
        me:
            oauth_token: decoy
    oauth_token: decoy
    user: me
    git_protocol: ssh
