apiVersion: v2
name: mkhub
description: A MultiKueue federation hub with its own queueing engine, speaking Kueue's API
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
