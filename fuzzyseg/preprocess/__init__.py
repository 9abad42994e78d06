"""Steps that turn raw pixels into what is clustered. Each is fitted once, then frozen."""
