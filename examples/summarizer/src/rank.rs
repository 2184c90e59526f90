//! Ranks sentences by the words that they share with the rest of the text.

use std::collections::HashMap;

use unicode_segmentation::UnicodeSegmentation;

/// In a long text, common words of any language get little weight by themselves. A short one needs this list.
const COMMON: &str = "a about after all also an and are as at be been but by can could for from had has have he her his \
    i if in is it its more no not of on one or she so some than that the their there they this to was we were which \
    will with would you com como con da de del do e el em en es la las los na o os para por que se um uma un una y \
    das der die ein eine ist und zu des du et est le les une 的 了 是 在 和 の は が を に で と た て し す ま い \
    है हैं का की के में और से को في من على إلى";
/// Added to each sentence's length, so that a fragment of two good words does not win.
const LENGTH_BIAS: f32 = 10.0;
/// A sentence is a repeat when the chosen ones already have this share of its words.
const REPEAT: f32 = 0.8;

/// The positions of the best sentences, in order.
pub fn best(sentences: &[&str], wanted: usize) -> Vec<usize> {
    let (words, spread) = index(sentences);
    // Nothing for a word in one sentence, and little for one in all of them.
    let weight = |word: &usize| spread[*word].ln() * (1.0 + sentences.len() as f32 / spread[*word]).ln();
    let score = |(position, words): (usize, &Vec<usize>)| {
        let opening_bonus = 1.0 + 0.25 / (1 + position) as f32;
        (position, opening_bonus * words.iter().map(weight).sum::<f32>() / (words.len() as f32 + LENGTH_BIAS))
    };
    let mut ranked: Vec<_> = words.iter().enumerate().map(score).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));

    let (mut chosen, mut repeats, mut said) = (Vec::new(), Vec::new(), vec![false; spread.len()]);
    for (position, _) in ranked {
        let words = &words[position];
        if chosen.len() == wanted {
            break;
        } else if words.iter().filter(|word| said[**word]).count() as f32 >= REPEAT * words.len() as f32 {
            repeats.push(position);
        } else {
            words.iter().for_each(|word| said[*word] = true);
            chosen.push(position);
        }
    }
    chosen.extend(repeats);
    chosen.truncate(wanted);
    chosen.sort_unstable();
    chosen
}

/// Each sentence's distinct words as numbers, and for each number how many sentences have it.
fn index(sentences: &[&str]) -> (Vec<Vec<usize>>, Vec<f32>) {
    let mut numbers: HashMap<String, Option<usize>> = COMMON.split(' ').map(|word| (word.into(), None)).collect();
    let (mut all, mut spread) = (Vec::new(), Vec::new());
    for sentence in sentences {
        let mut words = Vec::new();
        for word in sentence.unicode_words().filter(|word| word.contains(char::is_alphabetic)) {
            words.extend(*numbers.entry(word.to_lowercase()).or_insert_with(|| {
                spread.push(0.0);
                Some(spread.len() - 1)
            }));
        }
        words.sort_unstable();
        words.dedup();
        words.iter().for_each(|word| spread[*word] += 1.0);
        all.push(words);
    }
    (all, spread)
}
