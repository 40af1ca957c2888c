# Set DELEGATE_BASE_URL, DELEGATE_MODEL and a masked DELEGATE_API_KEY in the project's CI/CD variables.
evaluate:
  image: golang:1.26
  services: [docker:28-dind]
  variables:
    DOCKER_HOST: tcp://docker:2376
    DOCKER_TLS_CERTDIR: /certs
    DOCKER_TLS_VERIFY: "1"
    DOCKER_CERT_PATH: /certs/client
    GIT_DEPTH: "0" # tasks may name any revision
  script:
    - go install github.com/paddock/paddock/cmd/paddock@latest
    - paddock policy trust --yes # leave this out where the checkout is a stranger's
    - paddock eval paddock-eval.toml --repeat 3 --min-pass-rate 0.8 --max-budget-usd 5
  artifacts:
    when: always
    paths: [eval-results]
    reports:
      junit: eval-results/junit.xml
