//! Work on all cores, whose results come out in order as soon as they can.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::output::{Fatal, Output};

/// Runs `work` on each item, and shows `take` the results in the items' order. `noun` labels the progress bar.
pub(super) fn in_order<T: Sync, R: Send>(
    items: &[T],
    noun: &str,
    out: &mut Output,
    work: impl Fn(&T) -> R + Sync,
    mut take: impl FnMut(R, &mut Output) -> Result<(), Fatal>,
) -> Result<(), Fatal> {
    let style = ProgressStyle::with_template(&format!("{{wide_bar}} {{pos}}/{{len}} {noun} {{eta}}"));
    out.progress =
        ProgressBar::new(items.len() as u64).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let (next, (sender, results)) = (AtomicUsize::new(0), mpsc::channel());
    let result = std::thread::scope(|scope| {
        for sender in vec![sender; rayon::current_num_threads().min(items.len())] {
            let (next, work) = (&next, &work);
            scope.spawn(move || {
                let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                indices.map_while(|index| sender.send((index, work(items.get(index)?))).ok()).count()
            });
        }
        let (mut waiting, mut taken) = (BTreeMap::new(), 0);
        for (done, (index, result)) in results.into_iter().enumerate() {
            if out.progress.elapsed() > Duration::from_millis(300) {
                out.progress.set_position(done as u64 + 1);
            }
            if crate::child::is_interrupted() {
                return Err("interrupted".into());
            }
            waiting.insert(index, result);
            while let Some(result) = waiting.remove(&taken) {
                take(result, out)?;
                taken += 1;
            }
            out.flush()?;
        }
        Ok(())
    });
    out.progress.finish_and_clear();
    result
}
