//! .

pub mod kubeconfig;
