//! Seeded inputs of any size.

use fastrand::Rng;
use serde_json::json;

const WORDS: &str = "the a gateway plugin sandbox answers every request with fresh memory and no state from earlier calls because isolation matters more than habit";
const ACCENTED: &str = "coração über déjà 東京 сервер naïve \"quoted\" tab\there line\nbreak señor 🙂 и the a with";
const PERSONAL: [&str; 4] = ["ada.l@example.org", "4000 1234 5678 9010", "198.51.100.7", "+1 555 0100"];

#[derive(Clone, Copy)]
pub enum Kind {
    Prose,
    /// One sentence over and over, so that the processor predicts every branch of a search.
    Repeated,
    /// Several scripts, and characters that JSON escapes.
    Mixed,
    /// Prose with things to redact.
    Personal,
    Orders,
}

pub fn make(kind: Kind, bytes: usize) -> String {
    let mut random = Rng::with_seed(bytes as u64);
    let words: Vec<_> = if matches!(kind, Kind::Mixed) { ACCENTED } else { WORDS }.split(' ').collect();
    let word = |random: &mut Rng| words[random.usize(..words.len())];
    if let Kind::Orders = kind {
        let order = |id| {
            let lines: Vec<_> = (0..2)
                .map(|_| json!({ "quantity": random.u32(1..9), "price": f64::from(random.u32(100..9999)) / 100.0 }))
                .collect();
            json!({ "id": id, "customer": format!("customer-{}", random.u32(..500)), "tags": [word(&mut random), word(&mut random)], "lines": lines })
        };
        return json!({ "orders": (0..(bytes / 130).max(1)).map(order).collect::<Vec<_>>() }).to_string();
    }
    let mut text = String::new();
    while text.len() + 30 < bytes {
        text += if matches!(kind, Kind::Personal) && random.u8(..12) == 0 {
            PERSONAL[random.usize(..4)]
        } else {
            word(&mut random)
        };
        text += if random.u8(..12) == 0 { ". " } else { " " };
    }
    if let Kind::Repeated = kind {
        let sentence = text.split_inclusive(". ").next().unwrap_or(&text);
        text = sentence.repeat(bytes / sentence.len());
    }
    json!({ "text": text, "max_sentences": 3 }).to_string()
}
