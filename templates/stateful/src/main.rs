#[garraia::plugin]
mod counters {
    use garraia::{config, state};
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    #[derive(Deserialize, JsonSchema)]
    struct Counter {
        /// The counter's name.
        name: String,
    }

    #[derive(Serialize, JsonSchema)]
    struct Count {
        value: u64,
    }

    /// Adds to a counter and gives its new value.
    #[garraia::tool]
    fn increment(counter: Counter) -> garraia::Result<Count> {
        let step: u64 = config::require("step")?;
        // Unlike a get and a set, `update` loses nothing when calls run at once.
        let add = |old: Option<u64>| old.unwrap_or(0).saturating_add(step);
        let value = state::update(&counter.name, add)?;
        Ok(Count { value })
    }

    /// Gives a counter's value, which starts at 0.
    #[garraia::tool]
    fn read(counter: Counter) -> garraia::Result<Count> {
        let value = state::get(&counter.name)?.unwrap_or(0);
        Ok(Count { value })
    }

    #[cfg(test)]
    mod tests {
        use garraia::testing::MockHost;

        use super::*;

        #[test]
        fn adds_to_what_is_stored() {
            let host = MockHost::new().config("step", 2).state("visits", 40);
            let name = "visits".to_owned();
            assert_eq!(increment(Counter { name }).unwrap().value, 42);
            assert_eq!(host.stored("visits"), Some(42.into()));
        }
    }
}
